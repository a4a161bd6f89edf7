"""skrl on PyTorch. Settings are its agent's, with the sizes that its scripts put in their own code."""

import importlib

import gymnasium
import torch
from job import Job
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from skrl.resources.noises.torch import GaussianNoise, OrnsteinUhlenbeckNoise
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.resources.schedulers.torch import KLAdaptiveLR
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from torch import nn

job = Job()
settings = job.settings
set_seed(job.seed)
count, widths, activation = settings.pop("envs", 1), settings.pop("widths"), settings.pop("activation")
env = wrap_env(gymnasium.make_vec(job.env, count, "sync") if count > 1 else gymnasium.make(job.env))
spaces = {"observation_space": env.observation_space, "action_space": env.action_space, "device": "cpu"}
bound = float(env.action_space.high[0])


def dense(inputs, outputs):
    layers = []
    for width in widths:
        layers += nn.Linear(inputs, width), getattr(nn, activation)()
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class Gaussian(GaussianMixin, Model):
    def __init__(self):
        Model.__init__(self, **spaces)
        GaussianMixin.__init__(self)
        self.net = dense(self.num_observations, self.num_actions)
        self.log_std = nn.Parameter(torch.zeros(self.num_actions))

    def compute(self, inputs, role):
        return bound * self.net(inputs["observations"]).tanh(), {"log_std": self.log_std}


class Plain(DeterministicMixin, Model):
    """An `actor`, a `value` of observations, or a `critic` of observations and actions."""

    def __init__(self, kind):
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.kind = kind
        inputs = self.num_observations + self.num_actions * (kind == "critic")
        self.net = dense(inputs, self.num_actions if kind == "actor" else 1)

    def compute(self, inputs, role):
        seen = inputs["observations"]
        output = self.net(torch.cat([seen, inputs["taken_actions"]], 1) if self.kind == "critic" else seen)
        return bound * output.tanh() if self.kind == "actor" else output, {}


if job.algo == "ppo":
    models = {"policy": Gaussian(), "value": Plain("value")}
else:
    critics = ["critic"] if job.algo == "ddpg" else ["critic_1", "critic_2"]
    models = {prefix + name: Plain("critic") for name in critics for prefix in ("", "target_")}
    actors = {"policy": Plain("actor"), "target_policy": Plain("actor")}
    models |= {"policy": Gaussian()} if job.algo == "sac" else actors
    for model in models.values():
        model.init_parameters(method_name="normal_", mean=0.0, std=0.1)

if settings.pop("scalers", False):
    for name, size in ("observation", env.observation_space), ("value", 1):
        settings[f"{name}_preprocessor"] = RunningStandardScaler
        settings[f"{name}_preprocessor_kwargs"] = {"size": size, "device": "cpu"}
if "learning_rate_scheduler_kwargs" in settings:
    settings["learning_rate_scheduler"] = KLAdaptiveLR
for name in "exploration_noise", "smooth_regularization_noise":
    if noise := settings.get(f"{name}_kwargs"):
        settings[name] = OrnsteinUhlenbeckNoise if "theta" in noise else GaussianNoise
if fade := settings.pop("noise_fades_over", None):
    settings["exploration_scheduler"] = lambda step, _: max(1 - step / fade, 0.01)

period = settings.get("rollouts", 1)
memory = RandomMemory(memory_size=settings.pop("memory", period), num_envs=count, device="cpu")
module = importlib.import_module(f"skrl.agents.torch.{job.algo}")
config = getattr(module, f"{job.algo.upper()}_CFG")(**settings)
config.experiment.write_interval = config.experiment.checkpoint_interval = 0


@torch.no_grad()
def act(observations):
    inputs = {"observations": agent._observation_preprocessor(torch.as_tensor(observations))}
    return models["policy"].compute(inputs, "policy")[0].numpy()


class Agent(getattr(module, job.algo.upper())):
    def pre_interaction(self, *, timestep, timesteps):
        if timestep % period == 0:
            job.look(timestep * count, act)
        super().pre_interaction(timestep=timestep, timesteps=timesteps)


agent = Agent(models=models, memory=memory, cfg=config, **spaces)
loop = {"timesteps": 10**9, "headless": True, "disable_progressbar": True}
SequentialTrainer(cfg=loop, env=env, agents=agent).train()
