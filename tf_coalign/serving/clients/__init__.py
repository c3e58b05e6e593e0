"""`Client`, and its three transports: an export folder, REST and gRPC."""
