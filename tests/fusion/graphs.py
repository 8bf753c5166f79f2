"""Records a function on arrays of any size, and runs nothing."""

from unittest import mock

import numpy as np

import rocmini
from rocmini.fusion._recording.tape import Tape


def graph_of(function, arguments):
    """The nodes of its results, from the shape and the dtype of each argument."""

    def recorded(*arrays):
        results = function(np, *arrays)
        return tuple(r._node for r in (results if type(results) is tuple else [results]))

    with rocmini.emulate("gfx942"), mock.patch.object(Tape, "start_checking"):
        return rocmini.fuse(recorded)(*(np.empty(*argument) for argument in arguments))
