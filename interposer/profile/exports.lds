{ global: weir_profile_*; local: *; };
