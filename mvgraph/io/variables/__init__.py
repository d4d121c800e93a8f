"""Files of named variables: MATLAB's and NumPy's."""
