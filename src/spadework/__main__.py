from spadework.cli import main

raise SystemExit(main())
