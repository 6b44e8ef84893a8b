from loa_tui.cli import main

raise SystemExit(main())
