package aggregate

var FaultIn = faultIn
