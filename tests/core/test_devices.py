import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from spadework.core.devices import build

PLAIN = "sin cos tan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log log2 log1p sqrt cbrt"
SPECIAL = "erf erfc erfinv expit gammaln"


@pytest.mark.parametrize("names", [f"{PLAIN} {SPECIAL}", "arctan", "arcsin arccos"])
@pytest.mark.parametrize("shape", [(1024,), (64, 1)])
def test_compiled_functions_are_numpys_on_wide_vectors(names, shape):
    def apply(plain, special, x):
        found = {
            name: getattr(special if name in SPECIAL.split() else plain, name)(x) for name in names.split()
        }
        return found | {"power": x**1.3, "reciprocal root": x**-0.5}

    x = np.linspace(0.05, 0.9, np.prod(shape), dtype=np.float32).reshape(shape)
    ours = build(jax.jit(lambda x: apply(jnp, jax.scipy.special, x)).lower(x))(x)
    for name, expected in apply(np, scipy.special, x.astype(float)).items():
        np.testing.assert_allclose(ours[name], expected, atol=1e-5, err_msg=name)
