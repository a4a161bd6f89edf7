setup:
  - | # made-up logs of an hour each, three seeds to a choice of settings
    python - <<'END'
    import json, pathlib, random
    rows = [
        {"steps": 1000 * t, "seconds": t, **{f"{kind}/{name}": t / 3600 + random.gauss(0, 0.02) for name in names}}
        for t in range(1, 3601)
        for kind, names in [("train", ["return", *"abcdefghi"])] + [("eval", ["return_mean"])] * (t % 30 == 0)
    ]
    log = "".join(json.dumps(row) + "\n" for row in rows)
    for n in range(300):
        draw = random.Random(n // 3).random
        about = {"format": 1, "task": "t", "algo": "ppo", "seed": n % 3, "finished": True}
        (run := pathlib.Path("logs", f"run-{n:03d}")).mkdir(parents=True)
        (run / "run.json").write_text(json.dumps(about | {"settings": {key: draw() for key in "abcdefghij"}}))
        (run / "metrics.jsonl").write_text(log)
    END
  - |
    echo "{task: 'gymnax:CartPole-v1', steps: 1e4, method: bayes, parameters: {ppo.rate: {min: 1e-4, max: 1e-2}}}" > sweep.yaml
cases:
  - name: "`train gymnax:Pendulum-v1 --algo sac`"
    sizes: 1,950 steps
    small: spadework train gymnax:Pendulum-v1 --algo sac --steps 1950 --out $OUT
  - name: "`train gym:Pendulum-v1 --algo ppo`"
    sizes: 28,400 steps
    small: spadework train gym:Pendulum-v1 --algo ppo --steps 28400 --out $OUT
  - name: "`train --algo sac` until its replay is full, and `--resume`"
    sizes: 34 and 340 MB of replay
    small: >-
      spadework train gymnax:Pendulum-v1 --algo sac --steps 1e6 --out $OUT
      --set sac.replay=1e6 sac.warmup=999000 sac.envs=1000 sac.utd=0.001 run.eval_episodes=0
      && spadework train --resume $OUT --steps 1000001
    large: >-
      spadework train gymnax:Pendulum-v1 --algo sac --steps 1e7 --out $OUT
      --set sac.replay=1e7 sac.warmup=9999000 sac.envs=1000 sac.utd=0.001 run.eval_episodes=0
      && spadework train --resume $OUT --steps 10000001
  - name: "`eval random --task gymnax:CartPole-v1`"
    sizes: 10,000 and 100,000 episodes
    small: spadework eval random --task gymnax:CartPole-v1 --episodes 1e4
    large: spadework eval random --task gymnax:CartPole-v1 --episodes 1e5
  - name: "`sweep`, Bayesian, of 10,000 steps of CartPole"
    sizes: 5 and 50 trials
    small: spadework sweep sweep.yaml --out $OUT --run-cap 5
    large: spadework sweep sweep.yaml --out $OUT --run-cap 50
  - name: "`compare -o FILE.html`"
    sizes: 30 and 300 runs of an hour
    small: spadework compare logs/run-0[012]? -o $OUT.html
    large: spadework compare logs -o $OUT.html
  - name: "`compare`, as a paper's figure"
    sizes: 30 and 300 runs of an hour
    small: spadework compare logs/run-0[012]? -o $OUT.pdf --csv $OUT.csv
    large: spadework compare logs -o $OUT.pdf --csv $OUT.csv
  - name: "`export` as C"
    sizes: quadrotor-hover and earthworks-tracked
    small: spadework export quadrotor-hover -o $OUT.h
    large: spadework export earthworks-tracked -o $OUT.h
  - name: "`export`"
    sizes: quadrotor-hover and driving
    small: spadework export quadrotor-hover -o $OUT.onnx
    large: spadework export driving -o $OUT.onnx
  - name: "`load`, and `act` on one observation"
    sizes: 1,000 and 10,000 calls
    small: >-
      python -c "import spadework; p = spadework.load('driving');
      x = {k: [0] * v.size for k, v in p.interface.seen.items()}; [p.act(x) for _ in range(1000)]"
    large: >-
      python -c "import spadework; p = spadework.load('driving');
      x = {k: [0] * v.size for k, v in p.interface.seen.items()}; [p.act(x) for _ in range(10000)]"
