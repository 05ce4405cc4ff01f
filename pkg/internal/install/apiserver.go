package install

// These are the settings of a dedicated hub's API server. The chart repeats them.
const (
	// PluginsOff are the admission plugins that would judge or change a template as if it ran on the hub. Each member runs its own.
	PluginsOff = "ServiceAccount,StorageObjectInUseProtection,PersistentVolumeClaimResize,DefaultStorageClass,DefaultIngressClass," +
		"DefaultTolerationSeconds,Priority,RuntimeClass,LimitRanger,TaintNodesByCondition"
	// ServiceRanges has both IP families, so that the hub stores a Service of either. The first range must stay, as stored Services have addresses in it.
	ServiceRanges = "10.96.0.0/12,fd00:10:96::/108"
)
