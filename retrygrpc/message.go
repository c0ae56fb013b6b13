package retrygrpc

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
)

// asProto returns m as a protobuf message, or nil. Like grpc-go's codec, it takes
// the messages of the older API too.
func asProto(m any) proto.Message {
	switch m := m.(type) {
	case proto.Message:
		return m
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(m)
	default:
		return nil
	}
}

func isProto(m any) bool { return asProto(m) != nil }

// clone returns a deep copy of a protobuf message, of the same Go type.
func clone(m any) any {
	copied := proto.Clone(asProto(m))
	if _, ok := m.(proto.Message); ok {
		return copied
	}
	return protoadapt.MessageV1Of(copied)
}
