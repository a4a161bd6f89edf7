setup:
  - spadework sites generate foundations --count 5 -o few.npz
  - spadework sites generate foundations --count 50 -o many.npz
  - spadework plan examples/plot.dxf -o plot.json
  - spadework plan examples/estate.geojson -o estate.json --set effort=0.2
cases:
  - name: "`plan` a drawing"
    sizes: a house plot, and an estate of 12
    small: spadework plan examples/plot.dxf -o $OUT.json
    large: spadework plan examples/estate.geojson -o $OUT.json
  - name: "`plan --policy`"
    sizes: 5 and 50 sites
    small: spadework plan few.npz --policy earthworks-tracked -o $OUT
    large: spadework plan many.npz --policy earthworks-tracked -o $OUT
  - name: "`sites import`"
    sizes: the plot and the estate
    small: spadework sites import examples/plot.dxf -o $OUT.npz
    large: spadework sites import examples/estate.geojson -o $OUT.npz
  - name: "`check`"
    sizes: their plans
    small: spadework check plot.json
    large: spadework check estate.json
  - name: "`report` as HTML"
    sizes: their plans
    small: spadework report plot.json -o $OUT.html
    large: spadework report estate.json -o $OUT.html
  - name: "`report` as PDF"
    sizes: their plans
    small: spadework report plot.json -o $OUT.pdf
    large: spadework report estate.json -o $OUT.pdf
  - name: "`report` as DXF"
    sizes: their plans
    small: spadework report plot.json -o $OUT.dxf
    large: spadework report estate.json -o $OUT.dxf
