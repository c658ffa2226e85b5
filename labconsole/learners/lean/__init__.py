"""imlp-lean: a narrow network and a small forest that learn a stream without keeping rows."""
