module greeter-toolkit

go 1.21
