"""What `design` computes: the best linear rule, tuned simple rules, and the floors."""
