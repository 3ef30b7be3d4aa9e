"""What `paper` computes: the claims of the paper, each beside the general solver."""
