from idlecompact.cli import main

raise SystemExit(main())
