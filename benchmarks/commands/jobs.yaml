setup:
  - python $HERE/make_jobs.py
  - spadework plan estate5/job.yaml -o 5.json
  - spadework plan estate50/job.yaml -o 50.json
cases:
  - name: "`job`"
    sizes: estates of 5 and 50 houses, on 10,000 and 100,000 survey points
    small: spadework job estate5/estate.dxf estate5/survey.csv -o $OUT.yaml
    large: spadework job estate50/estate.dxf estate50/survey.csv -o $OUT.yaml
  - name: Opening the job page, and seven changes
    sizes: the estates
    small: python $HERE/../job_page.py estate5/job.yaml
    large: python $HERE/../job_page.py estate50/job.yaml
  - name: "`options`, of two fleets"
    sizes: the estates
    small: spadework options estate5/job.yaml --vary trucks.count=2,3
    large: spadework options estate50/job.yaml --vary trucks.count=2,3
  - name: "`quantities --as-dug`"
    sizes: the estates
    small: spadework quantities estate5/job.yaml --as-dug estate5/later.csv
    large: spadework quantities estate50/job.yaml --as-dug estate50/later.csv
  - name: "`report` as LandXML"
    sizes: the estates' plans
    small: spadework report 5.json -o $OUT.xml
    large: spadework report 50.json -o $OUT.xml
  - name: "`report` as a tender"
    sizes: the estates' plans
    small: spadework report 5.json -o $OUT.xlsx
    large: spadework report 50.json -o $OUT.xlsx
  - name: "`load_plan` and `replay`"
    sizes: the estates' plans
    small: python -c "from spadework import earthworks as e; all(e.replay(e.load_plan('5.json')))"
    large: python -c "from spadework import earthworks as e; all(e.replay(e.load_plan('50.json')))"
  - name: "`plan` bulk work"
    sizes: 150 and 1,500 m of road
    small: spadework plan road150/job.yaml -o $OUT.json
    large: spadework plan road1500/job.yaml -o $OUT.json
