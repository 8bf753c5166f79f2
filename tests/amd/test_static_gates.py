import pytest

from rocmini.runtime.cards.target import TARGETS

from .gates import GATED, GATES, Fault


@pytest.mark.parametrize("name", GATED)
@pytest.mark.parametrize("title", GATES)
def test_the_gate_holds(toolchain, title, name):
    gate, target = GATES[title], TARGETS[name]
    figure = gate.figure(target, Fault())
    assert gate.holds(figure, target), f"{figure}, and the limit is {gate.limit(target)}"


@pytest.mark.parametrize("title", GATES)
def test_the_gate_fails_on_a_planted_fault(toolchain, title):
    gate, target = GATES[title], TARGETS["gfx942"]
    assert not gate.holds(gate.figure(target, gate.fault), target)
