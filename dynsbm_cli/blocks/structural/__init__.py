"""The structural time series model of rates, which `impact`, `resample` and `changes` share."""
