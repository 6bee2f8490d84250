"""What every gRPC server and client shares: TLS, errors on the wire, logs and metrics."""
