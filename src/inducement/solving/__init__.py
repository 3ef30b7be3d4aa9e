"""What `solve` computes."""
