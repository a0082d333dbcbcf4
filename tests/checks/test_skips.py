from _pytest.mark.expression import Expression
from hypothesis import given, settings
from hypothesis import strategies as st

from feedwright.checks.skips import fault_in


@settings(max_examples=500)
@given(st.lists(st.sampled_from(["a", "test_b", "and", "or", "not", "(", ")"]), max_size=7).map(" ".join))
def test_an_expression_is_refused_exactly_when_pytest_refuses_it(expression):
    try:
        Expression.compile(expression)
    except Exception:  # its type differs between releases of pytest
        assert fault_in(expression)
    else:
        assert fault_in(expression) == ""
