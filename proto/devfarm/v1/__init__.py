"""The gRPC contracts. The stubs are generated from the protos beside them."""
