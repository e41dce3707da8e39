"""For a fuzz test in which a refusal is a right answer, and which would therefore pass if every input were refused."""

from functools import wraps


def assert_accepted(outcomes, at_least):
    """`outcomes` has True for each input that was accepted and checked, and False for each that was refused."""
    assert outcomes, "no input was tried"
    counts = f"{sum(outcomes)} of {len(outcomes)}"
    assert sum(outcomes) >= at_least * len(outcomes), f"only {counts} inputs were accepted, and {at_least:.0%} must be"


def accepts(*, at_least):
    """Goes above `@given`. The test returns whether its input was accepted, and this share of inputs must be."""

    def decorate(test):
        check, outcomes = test.hypothesis.inner_test, []

        @wraps(check)
        def counted(*arguments, **named):
            outcomes.append(check(*arguments, **named))

        test.hypothesis.inner_test = counted

        @wraps(test)
        def run(*arguments, **named):
            outcomes.clear()
            test(*arguments, **named)
            assert_accepted(outcomes, at_least)

        return run

    return decorate
