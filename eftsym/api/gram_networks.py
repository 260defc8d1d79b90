"""`gram` for a network that is not the plain stack: forecast, compile, run, check."""

from eftsym.api.gram_request import Request
from eftsym.core.caution import warn
from eftsym.core.progress import notice
from eftsym.files.fingerprints import network_fingerprints
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.render.results.gram import Gram, few_digits_in_words, forecast_in_words, slow_method_in_words
from eftsym.runtime.cluster.jobs import has_cluster
from eftsym.theory.gram.networks import accuracy
from eftsym.theory.gram.networks.forecast import seconds_for
from eftsym.theory.gram.networks.plan import NetworkPlan, entry_of

_WORTH_A_WARNING = 1e-5


def of_network(request: Request, model: Model, first: Array, second: Array | None) -> Gram:
    request.check_room((len(first), len(first if second is None else second)), entry_of(model.graph(first.shape[1:-1])))
    if seconds := seconds_for(model, request.ntk, first, second, request.threads):
        notice(forecast_in_words(seconds, request.threads, request.output is not None, has_cluster()))
    plan = NetworkPlan(model, request.ntk, first, second, request.threads)
    if plan.too_large:
        notice(slow_method_in_words(plan.too_large))
    job = network_fingerprints(str(model.network), [each.expression for _, each in model.activations], first, second)
    matrices = request.matrices(plan, job, side=plan.tile_side, entry=plan.entry)
    sample = accuracy.spots(plan)
    errors = accuracy.errors(plan, sample, request.threads)
    if max(errors) > _WORTH_A_WARNING:
        warn(few_digits_in_words(max(errors)))
    known = {"_spots": sample, "_errors": errors}
    return request.result(model.network.depth, (*plan.shape, *plan.entry), plan.method_name, matrices, **known)
