"""A real box on temporary state, for the tests, the benchmarks and the demo."""
