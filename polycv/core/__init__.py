"""The pure numerical pipeline: no I/O, no global state, no warnings, no named solver."""
