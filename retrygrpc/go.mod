module github.com/retry/retry/retrygrpc

go 1.26.0

require (
	github.com/retry/retry v0.0.0-20270104155652-919bcff334d7
	github.com/stretchr/testify v1.12.1
	golang.org/x/net v0.60.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.48.0 // indirect
	golang.org/x/text v0.42.0 // indirect
)

replace github.com/retry/retry => ../
