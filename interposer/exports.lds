{ global: cu[A-Z]*; cl[A-Z]*; dlsym; ioctl; weir_hints_*; local: *; };
