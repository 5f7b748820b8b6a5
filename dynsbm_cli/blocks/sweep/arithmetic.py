"""exp and log to five digits, in plain arithmetic: the library's do not vectorise."""

from numpy import float32, int32

from dynsbm_cli.runtime.jit import bare_kernel


@bare_kernel
def exp(x: float32) -> float32:
    """For x held within ±40."""
    y = min(max(x, float32(-40)), float32(40)) * float32(1.442695)
    whole = int32(y + float32(127.5))
    f = y - float32(whole - int32(127))
    near = float32(0.2402265) + f * (float32(0.0558755) + f * float32(0.0096181))
    return int32(whole << int32(23)).view(float32) * (
        float32(1) + f * (float32(0.693124) + f * near)
    )


@bare_kernel
def log(x: float32) -> float32:
    bits = float32(max(x, float32(1e-30))).view(int32)
    power = int32(int32(bits - int32(0x3F3504F3)) >> int32(23))  # leaves a mantissa near 1
    mantissa = int32(bits - int32(power << int32(23))).view(float32)
    z = (mantissa - float32(1)) / (mantissa + float32(1))
    series = float32(2) + z * z * (float32(2 / 3) + z * z * float32(0.41))
    return float32(power) * float32(0.6931472) + z * series
