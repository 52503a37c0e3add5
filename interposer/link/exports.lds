{ global: weir_link_*; local: *; };
