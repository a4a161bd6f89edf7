setup:
  - spadework collect random --task gym:Pendulum-v1 --episodes 50 -o swings
  - spadework collect random --task gym:Pendulum-v1 --episodes 500 -o many-swings
  - spadework collect expert --task metaworld:reach-v3 --episodes 5 -o demos
cases:
  - name: "`collect expert --task compose`"
    sizes: 64 and 768 episodes
    small: spadework collect expert --task compose --episodes 2 --set tasks=test -o $OUT
    large: spadework collect expert --task compose --episodes 3 -o $OUT
  - name: "`collect expert --task metaworld:reach-v3`, with snapshots"
    sizes: 2 and 20 episodes
    small: spadework collect expert --task metaworld:reach-v3 --episodes 2 -o $OUT
    large: spadework collect expert --task metaworld:reach-v3 --episodes 20 -o $OUT
  - name: "`train gym:Pendulum-v1 --algo bc`"
    sizes: 1,000 updates on 10,000 steps, and 10,000 on 100,000
    small: spadework train gym:Pendulum-v1 --algo bc --dataset swings --steps 1e3 --out $OUT
    large: spadework train gym:Pendulum-v1 --algo bc --dataset many-swings --steps 1e4 --out $OUT
  - name: "`train metaworld:reach-v3 --algo rfcl`"
    sizes: 4,000 steps
    small: spadework train metaworld:reach-v3 --demos demos --steps 4e3 --out $OUT
  - name: "`eval compose`"
    sizes: 64 and 768 episodes
    small: spadework eval compose --episodes 2 --set tasks=test --out $OUT
    large: spadework eval compose --episodes 3 --out $OUT
  - name: "`datasets.load`"
    sizes: 50 and 500 episodes
    small: python -c "from spadework import datasets; datasets.load('swings')"
    large: python -c "from spadework import datasets; datasets.load('many-swings')"
