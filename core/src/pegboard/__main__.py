import sys

from pegboard._cli.main import main

sys.exit(main())
