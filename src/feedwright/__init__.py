"""Model, check and build the libtorch/pytorch conda recipe, compiling nothing twice."""
