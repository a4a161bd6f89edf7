setup:
  - spadework sites generate foundations --count 5 -o few.npz
  - spadework sites generate foundations --count 50 -o many.npz
  - spadework plan examples/sloping-plot/job.yaml -o plot.json
  - spadework plan examples/estate.geojson -o estate.json
cases:
  - name: "`quantities`"
    sizes: a house on sloping ground, and an estate of 12
    small: spadework quantities examples/sloping-plot/job.yaml
    large: spadework quantities examples/estate.geojson
  - name: "`plan` a job"
    sizes: the same
    small: spadework plan examples/sloping-plot/job.yaml -o $OUT.json
    large: spadework plan examples/estate.geojson -o $OUT.json
  - name: "`plan` on the grid"
    sizes: 5 and 50 sites
    small: spadework plan few.npz -o $OUT
    large: spadework plan many.npz -o $OUT
  - name: "`plan --policy`"
    sizes: 5 and 50 sites
    small: spadework plan few.npz --policy earthworks-tracked -o $OUT
    large: spadework plan many.npz --policy earthworks-tracked -o $OUT
  - name: "`sites import`"
    sizes: a plot and the estate
    small: spadework sites import examples/plot.dxf -o $OUT.npz
    large: spadework sites import examples/estate.geojson -o $OUT.npz
  - name: "`check`"
    sizes: the two jobs' plans
    small: spadework check plot.json
    large: spadework check estate.json
  - name: "`report` as HTML"
    sizes: the two jobs' plans
    small: spadework report plot.json -o $OUT.html
    large: spadework report estate.json -o $OUT.html
  - name: "`report` as PDF"
    sizes: the two jobs' plans
    small: spadework report plot.json -o $OUT.pdf
    large: spadework report estate.json -o $OUT.pdf
  - name: "`report` as DXF"
    sizes: the two jobs' plans
    small: spadework report plot.json -o $OUT.dxf
    large: spadework report estate.json -o $OUT.dxf
