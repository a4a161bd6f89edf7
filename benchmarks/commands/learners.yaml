cases:
  - name: "`train gym:Hopper-v5 --algo ppo`"
    sizes: 10,000 and 100,000 steps
    small: spadework train gym:Hopper-v5 --algo ppo --steps 1e4 --out $OUT
    large: spadework train gym:Hopper-v5 --algo ppo --steps 1e5 --out $OUT
  - name: "`train gym:Hopper-v5 --algo sac`"
    sizes: 5,000 and 50,000 steps
    small: spadework train gym:Hopper-v5 --algo sac --steps 5e3 --out $OUT
    large: spadework train gym:Hopper-v5 --algo sac --steps 5e4 --out $OUT
