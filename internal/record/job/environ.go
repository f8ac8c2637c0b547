package job

// ProviderEnviron returns the variables, as NAME=value, that send all of a job's messages through one provider.
// Left alone, MPICH and Open MPI pass libfabric by for ranks on one host.
func ProviderEnviron(provider string) []string {
	if provider == "" {
		return nil
	}
	return []string{
		"FI_PROVIDER=" + provider,
		"MPIR_CVAR_CH4_NETMOD=ofi",
		"MPIR_CVAR_NOLOCAL=1",
		"OMPI_MCA_pml=cm",
		"OMPI_MCA_mtl=ofi",
		"OMPI_MCA_mtl_ofi_provider_include=" + provider,
	}
}
