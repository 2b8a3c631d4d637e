"""Warnings about the recommendation and its window. Each ends with what to do next."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.special import fdtrc

from cabwise_models.arrays import Floats
from cabwise_models.money import badness
from cabwise_models.study import Factor, Response, Study
from cabwise_models.window import Window
from cabwise_trainer.cautions import SIGNIFICANT
from cabwise_trainer.fitting import Fitted
from cabwise_trainer.results import Caution, Optima

INERT_SHARE = 0.5  # of a tolerance


def advice_cautions(fits: Sequence[Fitted], window: Window, optima: Optima) -> Iterator[Caution]:
    study = window.study
    best = np.array(list(optima.found["robust"].settings.values()))
    inert = [f for i, f in enumerate(study.factors) if _does_nothing(fits, study, i)]
    yield from _limits(study, optima)
    yield from _bounds(study, optima, inert)
    yield from _disagreement(fits, study, optima)
    yield from _widening(window, optima)
    yield from _split(optima)
    yield from _hold(fits, window, best)
    for factor in inert:
        step = "Set it as the job suits" if factor.is_setting else "The cab need not measure it"
        yield Caution(
            "inert_factor",
            f"{factor.name} has no effect that this trial can detect. {step}: take it out of the "
            "study, or test it over a wider range.",
        )


def _amount(value: float, of: Factor | Response) -> str:
    return f"{float(f'{value:.4g}'):g} {of.unit}".strip()


def _does_nothing(fits: Sequence[Fitted], study: Study, factor: int) -> bool:
    """In every response, its terms fail one joint F test and the deciding model hardly moves."""
    for fitted, response in zip(fits, study.responses, strict=True):
        points = fitted.sample.points[:: 1 + len(fitted.sample) // 200]
        swept = np.repeat(points[None], 9, axis=0)
        ends = np.clip(
            [study.lows[factor], study.highs[factor]], *np.sort(points[:, factor])[[0, -1]]
        )
        swept[..., factor] = np.linspace(*ends, len(swept))[:, None]
        values = fitted.predict(fitted.decision, swept.reshape(-1, points.shape[1]))
        swing = np.ptp(values.reshape(len(swept), -1), axis=0).mean() / (response.tolerance or 1)
        if swing < INERT_SHARE / 5:
            continue
        if _joint_p(fitted, factor) < SIGNIFICANT or (
            fitted.decision == "ann" and swing > INERT_SHARE
        ):
            return False
    return True


def _joint_p(fitted: Fitted, factor: int) -> float:
    design, terms = fitted.design, fitted.fit.powers[:, factor] > 0
    values, residuals = fitted.fit.coefficients[terms], design.residuals(fitted.sample.y)
    ss = values @ np.linalg.solve(design.covariance()[np.ix_(terms, terms)], values)
    error = max(residuals @ residuals / design.dof, 1e-200)
    return float(fdtrc(len(values), design.dof, ss / len(values) / error)) if len(values) else 1.0


def _limits(study: Study, optima: Optima) -> Iterator[Caution]:
    best = max(
        (optima.found[name] for name in ("deterministic", "robust")), key=lambda o: o.desirability
    )
    if best.desirability > 0:
        return
    missed = []
    for response in study.responses:
        value, (low, high) = best.predicted[response.name], response.limits or (-np.inf, np.inf)
        if (value <= low and response.goal != "min") or (value >= high and response.goal != "max"):
            missed.append(f"{response.name} at {_amount(value, response)}")
    yield Caution(
        "limits_not_met",
        f"No tested setting meets every limit: the nearest leaves {', '.join(missed)}. The advice "
        "aims at that one. Relax the limits, or try other ranges.",
    )


def _bounds(study: Study, optima: Optima, inert: list[Factor]) -> Iterator[Caution]:
    ends = []
    for factor in study.settings:
        value = optima.found["robust"].settings[factor.name]
        for end, level in (("lowest", factor.levels[0]), ("highest", factor.levels[-1])):
            if np.isclose(value, level, rtol=1e-10, atol=0) and factor not in inert:
                ends.append(f"{factor.name} at its {end} ({_amount(value, factor)})")
    if ends:
        yield Caution(
            "optimum_on_bound",
            f"The optimum lies on a bound of the range, with {', '.join(ends)}. Better settings may "
            "lie beyond. If the machine allows, run a new trial that reaches further.",
        )


def _disagreement(fits: Sequence[Fitted], study: Study, optima: Optima) -> Iterator[Caution]:
    """They disagree if, at either one's optimum, they predict more than a tolerance apart."""
    points = np.array([list(optima.found[n].settings.values()) for n in ("rsm_df", "ann_ga")])
    for fitted, response in zip(fits, study.responses, strict=True):
        rsm, ann = (fitted.shown(fitted.predict(model, points)) for model in ("rsm", "ann"))
        at = int(np.abs(rsm - ann).argmax())
        if abs(rsm[at] - ann[at]) > (response.tolerance or 0):
            where = zip(study.factors, points[at], strict=True)
            yield Caution(
                "models_disagree",
                f"The RSM and the ANN disagree on {response.name}. At the {('RSM', 'ANN')[at]}'s "
                f"optimum ({', '.join(f'{f.name} {_amount(x, f)}' for f, x in where)}) the RSM "
                f"predicts {_amount(rsm[at], response)} and the ANN {_amount(ann[at], response)}. "
                f"The {fitted.decision.upper()} decides. Measure a strip there, and retune.",
            )


def _widening(window: Window, optima: Optima) -> Iterator[Caution]:
    scales = window.scale[np.isfinite(window.scale)]
    if scales.max() > 1:
        where = ""
        if window.study.conditions:
            where = f" at {np.sum(scales > 1):,} of {len(scales):,} tested sets of conditions"
        yield Caution(
            "widened_tolerance",
            f"No setting is within tolerance in 90% of draws{where}, so the tolerance was widened "
            f"{'by up to ' if where else ''}{scales.max():.3g} times. Add runs near the optimum, or "
            "set a tolerance that this trial can support.",
        )


def _split(optima: Optima) -> Iterator[Caution]:
    if (count := len(optima.window.islands)) > 1:
        yield Caution(
            "split_window",
            f"The window is split into {count} islands, and settings between them are worse. The "
            "cab aims at one island at a time. Do not average them; a strip in each shows which "
            "is better.",
        )


def _hold(fits: Sequence[Fitted], window: Window, best: Floats) -> Iterator[Caution]:
    """The cab stays quiet within `hold` of the window, so say what that can cost."""
    study = window.study
    signs = np.array(list(product(*((0, -1, 1) if f.is_setting else (0,) for f in study.factors))))
    points = (best + signs * study.holds).clip(study.lows, study.highs)
    values = np.array([fitted.predict(fitted.decision, points) for fitted in fits])
    tested = window.tested.ravel()[window.grid.nearest(points)]
    single = np.abs(signs).sum(axis=1) <= 1
    for response, value in zip(study.responses, values, strict=True):
        cost = np.where(tested, badness(response, value) - badness(response, value[:1]), 0)
        if cost.max() <= (response.tolerance or 0):
            continue
        worst = int(np.where(single, cost, 0).argmax())
        if cost[worst] > (response.tolerance or 0):
            factor = study.factors[int(np.abs(signs[worst]).argmax())]
            off = f"in {factor.name} ({_amount(factor.hold, factor)}) costs {_amount(cost[worst], response)} of {response.name}"
            if cost.max() > cost[worst]:
                off += f", and in several settings at once {_amount(cost.max(), response)}"
        else:
            off = f"in several settings at once costs {_amount(cost.max(), response)} of {response.name}"
        yield Caution(
            "hold_cost",
            f"Being one hold off {off}. That is more than the tolerance of "
            f"{_amount(response.tolerance or 0, response)}, yet raises no alert. Lower 'hold' if "
            "the operator and the sensors can do better.",
        )
