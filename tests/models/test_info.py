import pickle

import attrs

from polycv import Note, fit
from polycv.models.info import FitContext


def test_notes_given_as_a_function_are_found_once_and_count_as_their_value():
    info, notes, calls = fit([1, 2, 3], [2, 4, 7], 1)._info, (Note("scale", "Try logs."),), []
    context = FitContext(info, notes=lambda: calls.append(1) or notes)
    changed = attrs.evolve(context, points=None)
    assert not calls
    plain = FitContext(info, notes=notes)
    assert pickle.loads(pickle.dumps(context)) == changed == plain != FitContext(info)
    assert hash(context) == hash(plain)
    assert calls == [1]
