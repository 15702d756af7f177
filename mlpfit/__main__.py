from mlpfit.cli import main

main()
