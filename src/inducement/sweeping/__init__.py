"""An audit at every point of a grid."""
