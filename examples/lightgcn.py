"""A model of your own that learns in steps: LightGCN (He et al., 2020). See docs/own-models.md."""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional


class LightGCN:
    """With `layers: 0` nothing is passed along the graph, which leaves matrix factorisation under the same loss."""

    label = "LightGCN"
    citation = """@inproceedings{he2020, year = 2020, booktitle = {Proceedings of SIGIR}, pages = {639--648},
        author = {He, Xiangnan and Deng, Kuan and Wang, Xiang and Li, Yan and Zhang, Yongdong and Wang, Meng},
        title = {{LightGCN}: Simplifying and Powering Graph Convolution Network for Recommendation}}"""

    def __init__(
        self, layers: int = 3, factors: int = 64, learning_rate: float = 0.01, regularization: float = 1e-4
    ) -> None:
        self.layers, self.factors = layers, factors
        self.learning_rate, self.regularization = learning_rate, regularization

    def fit(self, train: sparse.csr_matrix) -> None:
        """Only set up. Soundcheck calls `train_epoch` until the score stops rising, and has seeded torch."""
        self.users, self.items = train.shape
        played = train.sign()
        self.user, self.item = (torch.as_tensor(ids, dtype=torch.int64) for ids in played.nonzero())
        graph = sparse.block_array([[None, played], [played.T, None]])  # users first, and then items
        scale = sparse.diags_array(np.maximum(graph.sum(axis=1), 1) ** -0.5)
        self.graph = (scale @ graph @ scale).tocsr()
        self.embeddings = torch.nn.Parameter(0.1 * torch.randn(self.users + self.items, self.factors))
        self.optimiser = torch.optim.Adam([self.embeddings], lr=self.learning_rate)

    def train_epoch(self) -> None:
        for batch in torch.randperm(len(self.user)).chunk(8):
            user, liked = self.user[batch], self.users + self.item[batch]
            other = self.users + torch.randint(self.items, (len(batch),))
            nodes = torch.stack([user, liked, other])
            smoothed = self.smoothed(self.embeddings).requires_grad_()
            u, i, j = functional.embedding(nodes, smoothed)
            self.optimiser.zero_grad()
            penalty = functional.embedding(nodes, self.embeddings).square().sum() / (2 * len(batch))
            (functional.softplus((u * (j - i)).sum(dim=1)).mean() + self.regularization * penalty).backward()
            self.embeddings.grad += self.smoothed(smoothed.grad)  # smoothing is linear and symmetric
            self.optimiser.step()
        self.final = self.smoothed(self.embeddings)

    def score(self, users: np.ndarray) -> np.ndarray:
        return (self.final[users] @ self.final[self.users :].T).numpy()

    def smoothed(self, vectors: torch.Tensor) -> torch.Tensor:
        """The mean of the vectors after 0, 1, … `layers` steps along the graph."""
        steps = [vectors.detach().numpy()]
        for _ in range(self.layers):
            steps.append(self.graph @ steps[-1])
        return torch.from_numpy(np.mean(steps, axis=0, dtype=np.float32))
