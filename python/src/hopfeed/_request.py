"""A request for a batch, from Python's arguments to the reply."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._batch import Batch, read_batch
from ._codec import Array, as_array, as_ids, type_name
from ._custom import Samplers
from ._exits import interpreter_exit
from ._times import as_times
from ._transport import Caller, Transport
from ._updates import Update, message_of

Columns = list[str] | tuple[str, ...] | Mapping[Any, list[str]]


class SampleOptions(TypedDict, total=False):
    """The fields of POST /sample. With types, a key is a name or PyG's (src, relation, dst)."""

    pairs: Any
    split: str
    features: Columns
    labels: Columns
    edge_features: Columns
    overlay: list[str]
    edge_ids: bool
    rows: bool
    half: bool
    raw: bool
    layout: Literal["blocks", "subgraph"]
    induced: bool
    disjoint: bool
    replace: bool
    direction: Literal["in", "out"]
    weight: str | None
    sampler: str | None
    unknown_seeds: Literal["refuse", "isolated"]
    time: str | None
    time_inclusive: bool
    time_window: Any
    causal: bool
    seed_times: Any
    hide: list[str]
    exclude: bool
    negatives: Any
    negative_sampling: Literal["uniform", "degree", "historical"]
    filter_negatives: bool
    pair_labels: Any
    pair_edge_ids: Any
    subgraphs: Any
    choose: str | Mapping[str, Any]
    pad: Mapping[str, Any]
    version: int | None
    extra: Update


# The fields with a row per seed or pair, and how each becomes an array.
PER_SEED = {
    "seeds": as_ids,
    "pairs": as_ids,
    "subgraphs": as_ids,
    "negatives": as_ids,
    "pair_edge_ids": as_ids,
    "pair_labels": as_array,
    "seed_times": as_times,
}


def _with_type_names(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {type_name(key): each for key, each in value.items()}
    return value


def _plain(value: Any) -> Any:
    """Returns nested settings as numbers, lists and dictionaries, with the name of each edge type for its tuple."""
    if isinstance(value, Mapping):
        return {type_name(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [type_name(each) if isinstance(each, tuple) else _plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


class Request:
    """The fields of a request, copied, so that the caller may change its arrays at once."""

    def __init__(self, fanouts: Any, options: Mapping[str, Any]) -> None:
        if unknown := options.keys() - SampleOptions.__annotations__.keys() - {"seeds", "rng_seed"}:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if isinstance(fanouts, Mapping):
            self._samplers = Samplers(_with_type_names(fanouts))
        elif not isinstance(fanouts, Iterable) or isinstance(fanouts, str):
            raise TypeError(f"the fan-outs are a list with one for each hop, such as [15, 10], not {fanouts!r}")
        else:
            self._samplers = Samplers([_with_type_names(hop) for hop in fanouts])
        self.fields: dict[str, Any] = {"fanouts": self._samplers.fanouts}
        for name, value in options.items():
            value = _plain(value) if name in ("choose", "pad") else _with_type_names(value)
            if value is None:
                continue
            if (convert := PER_SEED.get(name)) and isinstance(value, dict):
                value = {key: convert(each).copy() for key, each in value.items()}
            elif convert:
                value = convert(value).copy()
            elif name == "extra":
                value = message_of(value)
            self.fields[name] = value

    def send(self, transport: Transport, fields: dict[str, Any], caller: Caller) -> Batch[Array]:
        """Samples with these fields, picking for one hop after another if samplers are custom."""
        reply = self.call(transport, fields, caller)
        while "frontiers" in reply:
            fields = {**fields, "picks": [*fields.get("picks", []), self._samplers.answer(reply)]}
            if "version" in reply:  # the picks fit no other
                fields["version"] = reply["version"]
            if "epoch" not in fields:
                fields["rng_seed"] = reply["rng_seed"]
            reply = self.call(transport, fields, caller)
        return read_batch(reply)

    def call(self, transport: Transport, fields: dict[str, Any], caller: Caller) -> Any:
        with interpreter_exit.ignores():
            return transport.call("POST", "/sample", at_version(caller.version, fields), caller=caller)


def at_version(version: int | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields with a version, if there is one. A server of release 0.1 knows no such field."""
    return dict(fields) if version is None else {**fields, "version": version}
