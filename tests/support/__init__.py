"""What the tests and the demo share: a real control plane, a client for it, and the controller."""
