{ global: clGetExtensionFunctionAddress; local: *; };
