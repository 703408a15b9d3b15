from arta_bot import main

main()
