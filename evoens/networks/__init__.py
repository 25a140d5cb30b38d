"""RBF and MLP networks, and the kernels that train and run them."""
