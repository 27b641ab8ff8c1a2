"""Drive gepa, which picks each round's parent and cases. It sees only ids, scores and prompts.

Agrawal et al. (2025), "GEPA: Reflective Prompt Evolution Can Outperform Reinforcement Learning".
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.core.state import GEPAState

from spangate_core.records.cases import Partition
from spangate_gate.explore.optimize.bridge import Bridge
from spangate_gate.explore.optimize.search_cases import BATCH

_PROMPT = "prompt"
_Item = tuple[Partition, str]
_Dataset = Mapping[str, Sequence[Mapping[str, Any]]]


class Steps(Protocol):
    async def score(self, text: str, partition: Partition, ids: list[str]) -> list[float]: ...

    async def propose(self, text: str, ids: list[str]) -> str | None: ...

    async def is_over(self, rounds: int) -> bool: ...


async def evolve(steps: Steps, seed: str, train: list[str], validation: list[str]) -> None:
    """Given the same scores and proposals, it takes the same steps."""
    bridge = Bridge()
    adapter = _Adapter(steps, bridge)
    await bridge.run(
        lambda: optimize(
            seed_candidate={_PROMPT: seed},
            trainset=[(Partition.TRAIN, case) for case in train],
            valset=[(Partition.VALIDATION, case) for case in validation],
            adapter=adapter,
            custom_candidate_proposer=adapter.propose,
            reflection_minibatch_size=BATCH,
            stop_callbacks=adapter.is_over,
            seed=0,
            # No file, no output, and no tracker that would send prompts anywhere.
            run_dir=None,
            logger=adapter,
            display_progress_bar=False,
            use_wandb=False,
            use_mlflow=False,
            track_best_outputs=False,
        )
    )


class _Adapter:
    propose_new_texts: ProposalFn | None = None

    def __init__(self, steps: Steps, bridge: Bridge) -> None:
        self._steps = steps
        self._bridge = bridge

    def evaluate(
        self, batch: list[_Item], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[str, str]:
        (partition,), ids = {each for each, _ in batch}, [case for _, case in batch]
        scores = self._bridge.wait_for(
            lambda: self._steps.score(candidate[_PROMPT], partition, ids)
        )
        return EvaluationBatch(outputs=ids, scores=scores, trajectories=ids)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[str, str],
        components_to_update: list[str],
    ) -> _Dataset:
        return {_PROMPT: [{"case": case} for case in eval_batch.outputs]}

    def propose(
        self,
        candidate: dict[str, str],
        reflective_dataset: _Dataset,
        components_to_update: list[str],
    ) -> dict[str, str]:
        ids = [each["case"] for each in reflective_dataset[_PROMPT]]
        text = self._bridge.wait_for(lambda: self._steps.propose(candidate[_PROMPT], ids))
        return {} if text is None else {_PROMPT: text}

    def is_over(self, gepa_state: GEPAState[Any, Any]) -> bool:
        return self._bridge.wait_for(lambda: self._steps.is_over(gepa_state.i + 1))

    def log(self, message: str) -> None:
        """Its lines quote prompts."""
