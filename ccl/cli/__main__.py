from ccl.cli import main

main()
