package order

// AwaitedAnnotation is "true" on a deleted Work whose name a new one needs, so that it goes as soon as it is empty.
const AwaitedAnnotation = "navarch.io/awaited"
