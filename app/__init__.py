"""The HTTP API. `factory.create_app` is the door."""
