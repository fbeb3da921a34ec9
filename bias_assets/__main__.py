from bias_assets.cli import main

main()
