setup:
  - spadework sites generate foundations --count 100 -o 100.npz
  - spadework sites generate foundations --count 1000 -o 1000.npz
  - spadework sites convert 100.npz -o terra100
  - spadework sites convert 1000.npz -o terra1000
  - for size in 48 64 80x100 128 100x200 200; do spadework sites generate double --count 10 --size $size -o mixed/$size.npz; done
cases:
  - name: "`sites generate`"
    sizes: 100 and 1,000 sites
    small: spadework sites generate foundations -o $OUT.npz
    large: spadework sites generate foundations --count 1000 -o $OUT.npz
  - name: "`sites show`"
    sizes: 100 and 400 sites
    small: spadework sites show 100.npz -o $OUT.png
    large: spadework sites show 1000.npz --count 400 -o $OUT.png
  - name: "`sites convert` to Terra's layout"
    sizes: 100 and 1,000 sites
    small: spadework sites convert 100.npz -o $OUT
    large: spadework sites convert 1000.npz -o $OUT
  - name: "`load_sites` from Terra's layout"
    sizes: 100 and 1,000 sites
    small: python -c "from spadework.earthworks import load_sites; load_sites('terra100')"
    large: python -c "from spadework.earthworks import load_sites; load_sites('terra1000')"
  - name: "`simulate`"
    sizes: 1,000 and 10,000 actions
    small: python -c "from spadework.earthworks import *; simulate(generate('single', 1)[0], [0, 2, 6, 5] * 250)"
    large: python -c "from spadework.earthworks import *; simulate(generate('single', 1)[0], [0, 2, 6, 5] * 2500)"
  - name: "`eval earthworks-tracked`"
    sizes: 100 and 1,000 sites
    small: spadework eval earthworks-tracked --sites 100.npz
    large: spadework eval earthworks-tracked --sites 1000.npz
  - name: "`eval earthworks-tracked` on six sizes of site"
    sizes: 60 sites
    small: spadework eval earthworks-tracked --sites mixed
  - name: "`render earthworks-tracked` as a GIF"
    sizes: 1 and 9 sites
    small: spadework render earthworks-tracked -o $OUT.gif
    large: spadework render earthworks-tracked --grid 3x3 -o $OUT.gif
