"""Full-batch optimisers, shared by the network and the neuro-fuzzy classifier.

Each takes an objective, which returns the loss and its gradient, a starting point and a limit of iterations.
It returns the last point and the loss at the start and after each iteration.
"""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
Descent = tuple[np.ndarray, list[float]]

TOLERANCE = 1e-9  # stop when no slope is steeper


def rprop(objective: Objective, theta: np.ndarray, max_iter: int) -> Descent:
    """iRprop- (Igel & Hüsken 2000), with the constants of Riedmiller & Braun (1993)."""
    steps, previous = np.full_like(theta, 0.1), np.zeros_like(theta)
    loss, gradient = objective(theta)
    losses = [loss]
    while len(losses) <= max_iter and np.abs(gradient).max() >= TOLERANCE:
        direction = np.sign(gradient)
        agreement = direction * previous
        steps[agreement > 0] *= 1.2
        steps[agreement < 0] *= 0.5
        np.clip(steps, 1e-6, 50, out=steps)
        previous = np.where(agreement < 0, 0, direction)
        theta = theta - previous * steps
        loss, gradient = objective(theta)
        losses.append(loss)
    return theta, losses


def scaled_conjugate_gradient(objective: Objective, theta: np.ndarray, max_iter: int) -> Descent:
    """Møller (1993). The loss never rises: a rejected step counts as an iteration that stays in place."""
    loss, gradient = objective(theta)
    losses, damping, accepted, moved = [loss], 5e-7, 0, True
    direction = downhill = -gradient
    while len(losses) <= max_iter and np.abs(downhill).max() >= TOLERANCE and damping < 1e50:
        if moved:
            if direction @ downhill <= 0:
                direction = downhill
            slope, length = direction @ downhill, direction @ direction
            probe = 5e-5 / np.sqrt(length)
            bend = direction @ (objective(theta + probe * direction)[1] + downhill) / probe
        curvature = bend + damping * length
        if curvature <= 0:
            damping = 2 * (damping - curvature / length)
            curvature = bend + damping * length
        trial = theta + slope / curvature * direction
        trial_loss, gradient = objective(trial)
        finite = np.isfinite(trial_loss) and np.isfinite(gradient).all()
        quality = 2 * curvature * (loss - trial_loss) / slope**2 if finite else -1
        if quality >= 0.75:
            damping = max(damping / 4, 1e-15)
        elif quality < 0.25:
            damping += curvature * (1 - quality) / length
        if moved := bool(quality >= 0):
            accepted += 1
            carry = gradient @ (gradient + downhill) / slope if accepted % len(theta) else 0
            theta, loss, downhill = trial, trial_loss, -gradient
            direction = downhill + carry * direction
        losses.append(loss)
    return theta, losses


def lbfgs(objective: Objective, theta: np.ndarray, max_iter: int) -> Descent:
    """SciPy's limited-memory BFGS."""
    from scipy.optimize import OptimizeResult, minimize

    losses = [objective(theta)[0]]

    def record(intermediate_result: OptimizeResult) -> None:
        losses.append(float(intermediate_result.fun))

    if max_iter:
        options = {"maxiter": max_iter, "gtol": TOLERANCE, "ftol": 0}
        theta = minimize(objective, theta, jac=True, method="L-BFGS-B", callback=record, options=options).x
    return theta, losses


def gradient_descent(objective: Objective, theta: np.ndarray, max_iter: int) -> Descent:
    """Steepest descent. The rate starts at 1, grows 5% after a good step, and halves after one undone."""
    loss, gradient = objective(theta)
    losses, rate = [loss], 1.0
    while len(losses) <= max_iter and np.abs(gradient).max() >= TOLERANCE:
        trial = theta - rate * gradient
        trial_loss, trial_gradient = objective(trial)
        if trial_loss < loss:
            theta, loss, gradient, rate = trial, trial_loss, trial_gradient, rate * 1.05
        else:
            rate /= 2
        losses.append(loss)
    return theta, losses


OPTIMISERS: dict[str, Callable[[Objective, np.ndarray, int], Descent]] = {
    "rprop": rprop,
    "scg": scaled_conjugate_gradient,
    "lbfgs": lbfgs,
    "gd": gradient_descent,
}
