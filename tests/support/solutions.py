"""Right answers to the exercises, in several styles. The tests change them into wrong ones."""

import numpy as np
import torch


def q_learning(q, state, action, reward, next_state, terminated, alpha, gamma):
    future = 0 if terminated else np.max(q[next_state])
    target = reward + gamma * future
    return q[state, action] + alpha * (target - q[state, action])


def q_learning_in_place(table, s, a, r, s2, done, lr, discount):
    best = table[s2][0]
    for other in range(1, len(table[s2])):
        if table[s2][other] > best:
            best = table[s2][other]
    table[s][a] = (1 - lr) * table[s][a] + lr * (r + discount * best * (1 - done))
    return table[s][a]


def sarsa(q, state, action, reward, next_state, next_action, terminated, alpha, gamma):
    future = 0 if terminated else q[next_state, next_action]
    target = reward + gamma * future
    return q[state, action] + alpha * (target - q[state, action])


def value_iteration(v, P, gamma):
    new = np.zeros(len(v))
    for state in P:
        worths = []
        for outcomes in P[state].values():
            worth = 0
            for chance, next_state, reward, terminated in outcomes:
                future = 0 if terminated else v[next_state]
                worth += chance * (reward + gamma * future)
            worths.append(worth)
        new[state] = np.max(worths)
    return new


def value_iteration_in_one_go(v, P, gamma):
    return [
        max(sum(p * (r + gamma * v[t] * (not d)) for p, t, r, d in P[s][a]) for a in P[s])
        for s in range(len(v))
    ]


def policy_gradient(log_probs, rewards, gamma):
    returns = []
    later = 0.0
    for reward in reversed(rewards):
        later = reward + gamma * later
        returns.insert(0, later)
    return -(log_probs * torch.tensor(returns)).sum()


def policy_gradient_by_powers(log_probs, rewards, gamma):
    loss = 0
    for t in range(len(rewards)):
        loss -= log_probs[t] * sum(gamma ** (k - t) * rewards[k] for k in range(t, len(rewards)))
    return loss
