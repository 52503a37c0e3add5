"""weir's benchmark: unmodified PyTorch tenants alone, under the driver's sharing and under weir."""
