package retryotel

var ErrorType = errorType
